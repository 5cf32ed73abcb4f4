"""Writes data.csv: a simulated survey of 8 strata with 2 to 4 units, whose numbers restart in each."""

import numpy as np
import pandas as pd

if __name__ == "__main__":
    random = np.random.default_rng(0)
    units = pd.DataFrame(
        [(h + 1, u + 1) for h in range(8) for u in range(2 + h % 3)], columns=["stratum", "unit"]
    )
    data = units.loc[units.index.repeat(12)]
    n, own = len(data), random.normal(size=len(units))[data.index]
    data = data.assign(
        x=random.normal(size=n) + own, urban=random.integers(0, 2, n), w=random.lognormal(3, 0.5, n)
    )
    data["kind"] = random.choice(list("abc"), n, p=[0.5, 0.3, 0.2])
    # The second wave lacks the first unit of every stratum.
    data["wave"] = np.where(data.unit == 1, 1, random.integers(1, 3, n))
    score = (
        2 * data.x + data.urban * (1 + own) - (data.kind == "b") + own + 2 * random.normal(size=n)
    )
    data["passed"] = (score > 0) * 1
    for copy in range(1, 4):
        data[f"pv{copy}"] = score + random.normal(size=n)
    for replicate in range(1, 9):
        data[f"rep{replicate}"] = data.w * random.choice([0.5, 1.5], len(units))[data.index]
    data.round(3).to_csv("data.csv", index=False)

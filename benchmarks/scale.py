"""Large simulated data: time and memory. It needs 3 GB of disk, and Linux or macOS.

python benchmarks/scale.py parquet | memory | debiased | enem
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import pandas as pd
from common import correlated, model, seconds, table_row

import alescore

ROOT = Path(__file__).parent.parent


def peak_gigabytes(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def named(X):
    return pd.DataFrame(X).add_prefix("x")


def boosted():
    X, y = correlated(20_000)
    return model("histogram").fit(named(X), y)


def parquet():
    import dask.dataframe as dd
    from distributed import Client

    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{i:02}.parquet" for i in range(40)]
        # Workers start first, so that their peak is their own and not inherited.
        with Client(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as client:
            fitted = boosted()
            for i, file in enumerate(files):
                named(correlated(250_000, seed=i)[0]).to_parquet(file)
            alescore.explain(fitted, dd.read_parquet(files[:2]))
            small, large = (
                seconds(alescore.explain, fitted, dd.read_parquet(files[:n])) for n in (4, 40)
            )
            peak = max(client.run(peak_gigabytes).values())
    table_row(
        one_million=f"{small:.1f} s",
        ten_million=f"{large:.1f} s",
        ratio=f"{large / small:.1f}",
        peak_of_a_worker=f"{peak:.2f} GB",
    )


def memory():
    fitted, X = boosted(), named(correlated(1_000_000)[0])
    alescore.explain(fitted, X[:1000])
    tracemalloc.start()
    alescore.explain(fitted, X)
    added, size = tracemalloc.get_traced_memory()[1], X.memory_usage().sum()
    table_row(
        input=f"{size / 1e6:.0f} MB", added=f"{added / 1e6:.0f} MB", ratio=f"{added / size:.2f}"
    )


def simulated_table(n_rows):
    X, y = correlated(n_rows)
    return pd.DataFrame(
        {f"x{j}": column.copy() for j, column in enumerate(X.T)} | {"y": y}, copy=False
    )


def debiased():
    """Time and memory of a default study, of a million rows beside 20,000."""
    alescore.study(simulated_table(3000), "y")  # importing and compiling are timed apart
    # The large study goes first, or its peak would include memory that earlier ones left in pieces.
    data = simulated_table(1_000_000)
    large = seconds(alescore.study, data, "y", n_jobs=2)
    peak = peak_gigabytes()
    small = seconds(alescore.study, data[:20_000], "y", n_jobs=2, repeat=3)
    table_row(
        small=f"{small:.1f}",
        million=f"{large:.1f}",
        ratio=f"{large / small:.1f}",
        table=f"{data.memory_usage().sum() / 1e9:.2f} GB",
        peak=f"{peak:.2f} GB",
    )


def enem():
    sys.path.insert(0, str(ROOT / "tests"))
    import inep

    with tempfile.TemporaryDirectory() as folder:
        students, census = Path(folder) / "students.csv", Path(folder) / "census.csv"
        inep.write(inep.census(20_000), census)
        inep.write(inep.students(200_000, 20_000), students)
        header, body = students.read_bytes().split(b"\n", 1)
        with students.open("wb") as file:
            file.writelines([header + b"\n", *[body] * 50])
        command = [
            sys.executable,
            ROOT / "examples/enem/build_table.py",
            "--students",
            students,
            "--census",
            census,
            "--out",
            Path(folder) / "out.csv",
        ]
        wall = seconds(subprocess.check_output, command)
        size = students.stat().st_size / 1e9
    table_row(
        students="10,000,000",
        file=f"{size:.1f} GB",
        wall=f"{wall:.0f} s",
        peak=f"{peak_gigabytes(resource.RUSAGE_CHILDREN):.2f} GB",
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (parquet, memory, debiased, enem)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()

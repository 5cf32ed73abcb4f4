"""Saved format 3. It is written out here, apart from the records, so that they can change freely.

Records convert to these types and back by their fields' names. If a record stops matching, adapt
the conversion in `saving.py`, or start format 4 with a migration. Never edit a released field.
"""

from msgspec import Struct

from alescore.core.arrays import Array

Texts = tuple[str, ...]
Pairs = tuple[tuple[str, str], ...]


class _Part(Struct, forbid_unknown_fields=True):
    pass


class Axis(_Part):
    feature: str
    kind: str
    edges: tuple[float, ...]
    levels: Texts
    reference: int
    at: float | None
    chained: bool


class Grid(_Part):
    axes: tuple[Axis, ...]


class Curves(_Part):
    effect: Array
    mass: Array
    centring: Array
    level: Array
    spread: Array
    apart: Array
    spline: Array
    knots: tuple[float, ...]


class Scheme(_Part):
    ids: Array
    multipliers: Array
    df: float
    design_df: float
    folds: bool


class Curve(_Part):
    point: Curves
    replicates: Curves
    scheme: Scheme


class Apart(_Part):
    code: str | None
    n_rows: int
    share: float


class Coverage(_Part):
    apart: tuple[Apart, ...]
    few_clusters: tuple[int, ...]
    minor: tuple[int, ...]
    events: tuple[float, ...]
    support: Array
    n_missing: int
    n_outside: int
    flags: Texts


class Composition(_Part):
    steps: Array
    below: float
    above: float
    beyond: float


class Monotonicity(_Part):
    direction: str
    share_against: float
    by_step: Array


class Effect(_Part):
    axis: Axis
    curve: Curve
    coverage: Coverage
    dependence: Array | None
    own: Curve | None
    paired: Curve | None
    unsmoothed: Curve | None
    composition: Composition | None
    monotonicity: Monotonicity | None
    family_weights: Array | None


class Outcome(_Part):
    scale: str
    target: str | None
    classes: Texts
    top_fraction: float | None
    mixed: bool
    counts: bool


class GroupPart(_Part):
    text: str
    kind: str
    position: float | None
    number: int | float | None
    frequency: str | None


class Group(_Part):
    parts: tuple[GroupPart, ...]


class Scores(_Part):
    predicted: Array
    observed: Array
    share: Array
    effective_rows: float
    prevalence: float
    auc: float
    brier: float
    r_squared: float
    rmse: float


class Measure(_Part):
    name: str
    feature: str
    value: float
    unit: str
    against: str | None
    level: str | None
    note: str
    step: float | None
    replicates: Array


class Surface(_Part):
    a: Axis
    b: Axis
    effect: Array
    n_rows: Array
    strength: float


class Variant(_Part):
    feature: str
    bins: int | str
    trim: float
    metrics: tuple[tuple[str, float], ...]


class Cell(_Part):
    model: str
    role: str
    outcome: Outcome
    group: Group | None
    source: str | None
    convention: str
    engine: str
    engine_reason: str
    material: float
    n_rows: int
    conf_level: float
    linear: bool
    inputs: Texts
    effects: tuple[Effect, ...]
    scores: Scores | None
    scheme: Scheme
    measures: tuple[Measure, ...]
    surfaces: tuple[Surface, ...]
    variants: tuple[Variant, ...]
    cutoff: float | None
    share: float | None
    tested: bool
    simultaneous: bool
    adjustment: str | None
    subgroup: Texts
    n_events: float | None
    r_squared: float | None
    mean_prediction: float | None
    weight: float | None


class Problem(_Part):
    group: Group | None
    reason: str
    model: str | None
    fold: int | None


class Naming(_Part):
    labels: Pairs
    families: Pairs


class Profile(_Part):
    column: str
    kind: str
    missing: float
    distinct: int
    low: float
    high: float


class Finding(_Part):
    column: str
    check: str
    message: str
    overruled: bool


class Audit(_Part, rename={"_profiles": "profiles", "_findings": "findings"}):
    _profiles: tuple[Profile, ...]
    _findings: tuple[Finding, ...]
    left_out: Texts


class Result(_Part):
    kind: str
    settings: str
    versions: Pairs
    data_hash: str
    by: Texts
    naming: Naming
    grid: Grid
    cells: tuple[Cell, ...]
    notes: Texts
    problems: tuple[Problem, ...]
    audit: Audit | None
    subgroups: tuple[Cell, ...]

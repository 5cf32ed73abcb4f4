"""The paper's second experiment, on Brazilian schools: its Figures 4, 5 and 6.

The authors' table is not public, so this repeats their method and not their numbers.
"""

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import alescore
from alescore.data.annotations import Annotations
from alescore.experiments.outputs import Outputs

YEAR = "NU_ANO"
SCORE = "NU_NOTA_GERAL"
_TESTS = [f"NU_MEDIA_{test}" for test in ("CN", "CH", "LP", "MT", "RED")]
_SCHOOL_KEYS = ["CO_ESCOLA_EDUCACENSO", "CO_ESCOLA", "CO_MUNICIPIO"]
_NETWORK_KEYS = ["TP_DEPENDENCIA_ADM_ESCOLA", "TP_DEPENDENCIA"]
_NETWORKS = {1: "federal", 2: "state", 3: "municipal", 4: "private"}
_UTILITIES = [f"IN_{what}_INEXISTENTE" for what in ("AGUA", "ENERGIA", "ESGOTO")]
# INEP renamed the levels of its socio-economic index in 2015.
_INSE = [
    "Muito Baixo",
    "Baixo",
    "Médio Baixo",
    "Médio",
    "Médio Alto",
    "Alto",
    "Muito Alto",
    *(f"Grupo {group}" for group in range(1, 8)),
]
_INEP_FEATURES = {
    "INSE": ("student", "Socio-economic level"),
    "NU_TAXA_APROVACAO": ("student", "Pass rate"),
    "NU_TAXA_ABANDONO": ("student", "Dropout rate"),
    "NU_TAXA_PERMANENCIA": ("student", "Share who stayed three years"),
    "NU_TAXA_PARTICIPACAO": ("student", "Share who took the exam"),
    "PC_FORMACAO_DOCENTE": ("teacher", "Teachers trained in their subject"),
    "NU_MATRICULAS": ("school", "Final-year enrolment"),
    "network": ("non-actionable", "Network"),
    "TP_LOCALIZACAO_ESCOLA": ("non-actionable", "Urban (1) or rural (2)"),
}
_FAMILY_PREFIXES = {
    "student": ("RENDA_PERCAPITA", "EDU_", "NU_IDADE"),
    "non-actionable": ("TP_SEXO", "TP_COR_RACA", "network"),
    "teacher": (
        "TITULACAO",
        "NU_LICENCIADOS",
        "NU_ESCOLAS",
        "NU_CIENCIA",
        "NU_LINGUAGENS",
        "NU_MATEMATICA",
        "IN_FORM_DOCENTE",
    ),
    "school": ("IN_", "QT_"),
}


def _family(column: str) -> str | None:
    return next(
        (family for family, starts in _FAMILY_PREFIXES.items() if column.startswith(starts)), None
    )


def _schools(table: pd.DataFrame, *, all_schools: bool) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the rows that the paper would keep, and each candidate feature's family."""
    from_inep = set(_TESTS) <= set(table)
    if YEAR not in table or not (from_inep or SCORE in table):
        raise alescore.AlescoreError(
            f"The table needs {YEAR}, and either INEP's five scores ({', '.join(_TESTS)}) or {SCORE}."
        )
    n_rows = len(table)
    rules = ["a score"]
    if from_inep:
        rules = ["a mean score on the four tests and the essay"]
        table = table.assign(**{SCORE: table[_TESTS].mean(axis=1, skipna=False)})
    if network := next((key for key in _NETWORK_KEYS if key in table), None):
        table = table.assign(network=table[network].map(_NETWORKS))
        table = table if all_schools else table[table["network"].isin(["state", "municipal"])]
        rules += [] if all_schools else ["a state or municipal school"]
    rules += ["water, power and sewage"] if set(_UTILITIES) & set(table) else []
    table = table[table[SCORE].notna() & ~table.filter(_UTILITIES).eq(1).any(axis=1)]
    if table.empty:
        raise alescore.AlescoreError(
            "No school has a score and passes the paper's filters. Try --all-schools."
        )
    kept = f"We kept the {len(table):,} of {n_rows:,} rows that had {', and '.join(rules)}."
    table = table.copy()
    Annotations(preparation=[kept]).attach_to(table)
    if from_inep:
        return table, {
            name: family for name, (family, _) in _INEP_FEATURES.items() if name in table
        }
    return table, {
        name: family for name in table if name not in _UTILITIES and (family := _family(name))
    }


def run(table: pd.DataFrame, *, all_schools: bool = False) -> Outputs:
    """Repeat the paper's second experiment on a table of schools by year."""
    table, family_of = _schools(table, all_schools=all_schools)
    school = [key for key in _SCHOOL_KEYS if key in table][:1]
    table = alescore.prepare(
        table[[YEAR, SCORE, *school, *family_of]].rename(
            columns={YEAR: "year", SCORE: "mean score"}
        ),
        near_constant=0.9,
        clip=0.025,
        by="year",
        leave=["mean score", *school],
    )
    features = [name for name in family_of if name in table]
    study = alescore.study(
        table,
        "mean score",
        features=features,
        by="year",
        models={"forest": RandomForestClassifier(), "adaboost": "adaboost"},
        debias=False,  # the paper explains its models, in ten folds and over the whole range
        folds=10,
        trim=0,
        top_fraction=0.25,
        cluster=school,
        categories={"INSE": _INSE} if "INSE" in features else None,
        labels={name: _INEP_FEATURES[name][1] for name in features if name in _INEP_FEATURES},
        families={f: [name for name in features if family_of[name] == f] for f in _FAMILY_PREFIXES},
        n_jobs=-1,
        progress=True,
    )
    tables = {
        "importance": study.importance(),
        "estimates": study.estimates(),
        "performance": study.performance(),
    }
    figures = {
        "importance": study.plot(model="average"),
        "figure6": study.plot("families", model="average"),
    }
    if tables["performance"]["group"].nunique() > 1:
        tables["trend"] = study.trend()
        figures |= {
            "figure4": study.plot("groups", model="average"),
            "figure5": study.plot("history", model="average", features=features),
        }
    caveat = "The authors' table is not public: this repeats their method, and not their numbers."
    drawn = "The figures and table.tex show the average of the two models, as the paper does."
    summary = [*study.settings["preparation"], *repr(study).splitlines(), drawn, caveat]
    return Outputs(summary, study, tables, figures, model="average")

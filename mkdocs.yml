site_name: alescore
theme:
  name: mkdocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            inherited_members: true
            show_source: false
            show_root_heading: true
            show_bases: false
nav:
  - Start:
      - index.md
      - tutorial.md
      - one-exposure.md
      - cohort.md
      - your-model.md
      - reading-the-numbers.md
      - which-measure.md
  - How do I:
      - survey-data.md
      - has-it-changed.md
      - features.md
      - outputs.md
      - audit.md
      - files.md
      - preparing.md
      - dask.md
      - coming-from.md
  - Reference:
      - reference.md
      - api.md
      - format.md
      - architecture.md
  - Why trust it:
      - method.md
      - intervals.md
      - performance.md
      - experiments.md

site_name: kgtoolkit
site_description: Find the facts missing from a knowledge graph, and see why.
theme:
  name: readthedocs
  highlightjs: false
strict: true
exclude_docs: "*.py"
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: index.md
  - Tutorials:
      - tutorials/your-csv.md
      - tutorials/hogrn.md
      - tutorials/mines.md
      - tutorials/reproducing.md
      - tutorials/your-own-model.md
      - tutorials/pykeen.md
  - Using it:
      - inputs.md
      - training.md
      - answers.md
      - report.md
      - evaluation.md
      - experiments.md
      - scale.md
  - Models:
      - paths.md
      - hogrn.md
      - baselines.md
      - mines.md
  - Reference:
      - commands.md
      - library.md
      - settings.md
      - defaults.md
      - results.md
      - performance.md
      - architecture.md

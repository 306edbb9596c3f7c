# The tools come from the active environment, so they are the ones that .ci/run uses: pip install -e ".[dev]"
repos:
  - repo: local
    hooks:
      - { id: ruff, name: ruff, entry: ruff check --fix, language: system, types: [python] }
      - { id: format, name: ruff format, entry: ruff format, language: system, types: [python] }
      - { id: mypy, name: mypy, entry: mypy, language: system, files: ^kgtoolkit/, pass_filenames: false }
      - { id: layers, name: layers, entry: lint-imports, language: system, files: ^kgtoolkit/, pass_filenames: false }

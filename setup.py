"""Maps recipes/ and datasets/ into the wheel, below kgtoolkit. The metadata is in pyproject.toml."""

from setuptools import find_packages, setup

BUNDLED = {"kgtoolkit.bundled_recipes": "recipes", "kgtoolkit.bundled_datasets": "datasets"}

setup(
    packages=[*find_packages(include=["kgtoolkit", "kgtoolkit.*"]), *BUNDLED],
    package_dir={"kgtoolkit": "kgtoolkit", **BUNDLED},
    package_data={
        "kgtoolkit": ["py.typed"],
        "kgtoolkit.inference": ["*.jinja"],
        "kgtoolkit.reports": ["*.jinja", "*.css", "*.js"],
        **{package: ["*.toml", "shared/*.toml", "studies/*.toml", "*.tsv", "*.md"] for package in BUNDLED},
    },
)

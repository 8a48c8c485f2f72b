# The environment of every job under `--sdm conda`. Primum's own code comes from where the run started.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - charset-normalizer
  - formulaic
  - highspy
  - jinja2
  - jsonschema
  - lightgbm
  - matplotlib-base
  - msgspec
  - numpy
  - pandas >=3
  - pyarrow
  - pyreadstat
  - python-calamine
  - ruamel.yaml
  - scikit-learn
  - scipy
  - threadpoolctl
  - xlsxwriter

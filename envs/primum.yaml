# The environment of every job under `--sdm conda`. Primum's own code comes from where the run started.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - charset-normalizer >=3.5
  - formulaic >=1.1
  - highspy >=1.10
  - jinja2 >=3.1.4
  - jsonschema >=4.21
  - lightgbm >=4.6
  - matplotlib-base >=3.9
  - msgspec >=0.19
  - numpy >=2.0
  - pandas >=3
  - pyarrow >=19
  - reportlab >=4.2
  - ruamel.yaml >=0.18.6
  - scikit-learn >=1.6
  - scipy >=1.15
  - threadpoolctl >=3.5
  - tqdm >=4.66
  - xlsxwriter >=3.2
  - pip
  - pip:  # not every mirror of conda-forge has these versions
      - pyreadstat >=1.3.8
      - python-calamine >=0.12

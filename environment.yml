# For clusters: conda env create -f environment.yml && conda activate onmar && pip install --no-deps -e .
name: onmar
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.11,<3.13
  - jinja2>=3.1
  - matplotlib-base>=3.10
  - numpy>=2.0
  - pandas>=2.2
  - psutil>=6.0
  - pyarrow>=17
  - pydantic>=2.9
  - py-xgboost-cpu>=3.0
  - rich>=13.7
  - scikit-learn>=1.6
  - scipy>=1.15
  - typer>=0.16
  - pip
  - pip:
      - submitit>=1.5.4,<1.6

# For clusters: conda env create -f environment.yml && conda activate onmar && pip install --no-deps -e .
name: onmar
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.11,<3.13
  - av>=17
  - cloudpickle>=3.0
  - filelock>=3.25
  - huggingface_hub>=0.25
  - jinja2>=3.1
  - matplotlib-base>=3.10
  - numpy>=2.0
  - optuna>=4.0
  - pandas>=2.2.2
  - pillow>=11
  - pooch>=1.8
  - psutil>=6.0
  - pyarrow>=17
  - pydantic>=2.12
  - py-xgboost >=3.0 cpu*
  - python-calamine>=0.3
  - pytorch-cpu>=2.6
  - requests>=2.31
  - rich>=14.3
  - safetensors>=0.4
  - scikit-learn>=1.6
  - scipy>=1.15
  - skops>=0.13
  - threadpoolctl>=3.5
  - torchvision>=0.21
  - typer>=0.21.1
  - urllib3>=2.0.2
  - pip
  - pip:
      - river>=0.22  # conda-forge has no release after 0.13.
      - submitit>=1.5.4,<1.6

# conda env create -f environment.yml && conda activate evalkit && jupyter lab notebooks/00_start.ipynb
name: evalkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - -e .[test]

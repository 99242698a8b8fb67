# micromamba create -f environment.yml (or conda env create -f environment.yml), from this folder.
name: drlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[report,test]

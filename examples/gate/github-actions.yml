# Save as .github/workflows/kernelcheck.yml, and scan what your build makes in place of blur.cl.
# It expects kernelcheck as a submodule. The package of that name on PyPI is another project.
name: kernelcheck
on: [push, pull_request]

permissions:
  contents: read
  security-events: write

jobs:
  fit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install "./third_party/kernelcheck[cuda]"
      - name: Scan
        run: kernelcheck scan blur.cl --format sarif --output kernelcheck.sarif
      - name: Summarise
        if: ${{ !cancelled() }}
        run: kernelcheck scan blur.cl --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ !cancelled() && hashFiles('kernelcheck.sarif') != '' }}
        with:
          sarif_file: kernelcheck.sarif

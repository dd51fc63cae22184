name: Bundle

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install uv && python packaging/check_wheels.py

  build:
    needs: wheels
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, torch: cpu }
          - { os: windows-2022, torch: cpu }
          - { os: windows-2022, torch: cu126 }
          - { os: macos-15, torch: cpu }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Spare pip the CUDA libraries
        if: runner.os == 'Linux'
        run: echo "PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu" >> "$GITHUB_ENV"

      - name: Build
        run: python packaging/build.py --package --torch ${{ matrix.torch }}

      - name: Test the archive, as a user without Python or a network
        if: runner.os == 'Linux'
        run: |
          sudo apt-get install --yes tesseract-ocr xdotool xvfb
          sudo tar --extract --file dist/ToothStudio-*.tar.gz --directory /opt
          sudo .venv/bin/python packaging/smoke_test.py /opt/ToothStudio --screenshots screenshots

      # These runners have no GPU, and Windows' has no OpenGL either.
      - name: Test the installed app
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          $setup = (Get-Item dist/ToothStudio-*.exe).FullName
          $app = "$env:RUNNER_TEMP\ToothStudio"
          Start-Process $setup -Wait -ArgumentList /VERYSILENT, /SUPPRESSMSGBOXES, /CURRENTUSER, "/DIR=$app"
          .venv/Scripts/python packaging/smoke_test.py $app --without-opengl

      - name: Test the disk image
        if: runner.os == 'macOS'
        run: |
          hdiutil attach dist/ToothStudio-*.dmg -mountpoint "$RUNNER_TEMP/image"
          .venv/bin/python packaging/smoke_test.py "$RUNNER_TEMP/image/ToothStudio.app/Contents/MacOS"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: ToothStudio-${{ runner.os }}-${{ matrix.torch }}
          path: |
            dist/ToothStudio-*
            screenshots
          compression-level: 0

# The pinned toolchain. `./dev` installs it into .toolchain/.
name: netc
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=14
  - meson=1.12
  - ninja
  - pkg-config
  - ccache
  - onednn=3.13=omp*
  - libboost-headers=1.91
  - libprotobuf=7.35
  - graphviz=14
  - doctest=2.5
  - libhwy=1.4
  - cli11
  - nlohmann_json
  - simdjson
  - libarchive
  - clang-format=22
  - clang-tools=22
  - ruff
  - mypy

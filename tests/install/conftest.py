from install_fixtures import debs, prefix  # noqa: F401

"""What the tests expect differently of different releases of a framework."""

import xgboost
from packaging.version import Version

# It added cumulative expectiles, and stopped garbling categories whose names are not ASCII.
XGBOOST_3_4 = Version(xgboost.__version__).release >= (3, 4)

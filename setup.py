"""Leaves out the wheels that do not exist for this Python. All else is in setup.cfg.

Environment markers cannot tell a free-threaded or a 32-bit build from an ordinary one, and
without a wheel pip would look for a compiler.
"""

import sys
import sysconfig

from setuptools import setup
from setuptools.config.setupcfg import read_configuration

missing: tuple[str, ...] = ()
if sys.maxsize < 2**32:
    missing = ("typst", "graphviz-pure")
elif sysconfig.get_config_var("Py_GIL_DISABLED"):
    missing = ("typst",)

wanted = read_configuration("setup.cfg")["options"]["install_requires"]
setup(install_requires=[line for line in wanted if not line.startswith(missing)])

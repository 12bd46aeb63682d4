"""Hands the extension's build to buildtools/; all else is in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).resolve().parent))
from buildtools.extension import MODULE, build_extension


class BuildWithNinja(build_ext):
    def build_extension(self, ext: Extension) -> None:
        build_extension(Path(self.build_temp), Path(self.get_ext_fullpath(ext.name)))


# A top-level module, so that it is found even when the checkout's lfh_ext/ hides the installed one.
setup(ext_modules=[Extension(MODULE, sources=[])], cmdclass={"build_ext": BuildWithNinja})

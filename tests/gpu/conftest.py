import os
import shutil

import pytest

from tests.gpu import fake_driver

ON_HARDWARE = bool(os.environ.get("GRAPHC_TEST_HARDWARE"))


@pytest.fixture
def install():
    """Puts emulated GPUs in the machine, with the options of `fake_driver.install`."""
    if not shutil.which("cc"):
        pytest.skip("the emulator needs a C compiler")
    with pytest.MonkeyPatch.context() as patch:

        def install(**options):
            patch.undo()
            fake_driver.install(patch, **options)
            return fake_driver.counts

        yield install
    fake_driver.forget()


@pytest.fixture
def gpu(request):
    """The machine's own GPU in `make test-gpu`, and otherwise an emulated one."""
    if not ON_HARDWARE:
        assembles = bool(os.environ.get("GRAPHC_TEST_PTXAS"))
        request.getfixturevalue("install")(assembles=assembles)

import pytest

from tests.filtering import toys


@pytest.fixture(autouse=True)
def no_fits_yet():
    toys.fits.clear()

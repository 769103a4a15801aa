"""An error in the settings names the fault and no secret."""

import pytest

from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError


@pytest.mark.parametrize(
    "text",
    [
        "[production]\nwebhook = ['hooks.example/SECRET']",
        "[production.webhook]\nurl = 'hooks.example/SECRET'",
        "[[production]]\nwebhook = 'hooks.example/SECRET'",
        "[team]\nwebhok = 'hooks.example/SECRET'",
        "production = 'https://hooks.example/SECRET'",
        "[production]\nmodel = 'https://hooks.example/SECRET'",
        "[production]\n'https://hooks.example/SECRET' = true",
        "['https://hooks.example/SECRET']\n['https://hooks.example/SECRET']",
    ],
)
def test_a_settings_error_shows_no_secret(tmp_path, text):
    (tmp_path / "chromantis.toml").write_text(text)
    with pytest.raises(ChromantisError, match=r"not .*valid") as raised:
        _ = Home(tmp_path).settings
    assert "SECRET" not in str(raised.value)


def test_a_webhook_outside_its_table_is_called_misplaced(tmp_path):
    (tmp_path / "chromantis.toml").write_text("webhook = 'https://hooks.example/SECRET'")
    with pytest.raises(ChromantisError, match="field 'webhook' belongs in another table"):
        _ = Home(tmp_path).settings

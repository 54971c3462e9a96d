"""Tables of a sign-in service, where plain names such as `parent` and `code` hold secrets."""

from pathlib import Path

from tests.support.results import ok

SECRETS = {
    "auth.users": "encrypted_password email_change_token_new email_change_token_current phone_change_token",
    "auth.refresh_tokens": "token parent",
    "auth.flow_state": "auth_code code_challenge provider_refresh_token",
    "auth.one_time_tokens": "token_hash",
    "auth.mfa_challenges": "otp_code web_authn_session_data",
    "auth.sessions": "refresh_token_hmac_key",
    "auth.oauth_authorizations": "authorization_code nonce",
    "public.oauth2_provider_grant": "code",
    "public.api_tokens": "value",
}
PLAIN = {
    "auth.users": "email country_code email_change_confirm_status",
    "auth.flow_state": "code_challenge_method provider_type",
    "auth.one_time_tokens": "token_type",
    "public.authors": "code parent",
    "public.payments": "auth_code",
    "public.tokens": "value",
}


def script():
    def create(table):
        values = dict.fromkeys(SECRETS.get(table, "").split(), "hush") | dict.fromkeys(
            PLAIN.get(table, "").split(), "ok"
        )
        columns = ", ".join(f"{name} text DEFAULT '{value}'" for name, value in values.items())
        return f"CREATE TABLE {table} (id integer PRIMARY KEY, {columns}); INSERT INTO {table} (id) VALUES (1);"

    return "CREATE SCHEMA auth;" + "".join(map(create, SECRETS | PLAIN))


async def test_tokens_and_codes_are_redacted_with_no_config_and_other_columns_are_not(app_on):
    app = await app_on("postgres", script())
    for table in SECRETS:
        assert "hush" not in await ok(app, "QueryData", sql=f"SELECT * FROM {table}"), table
    for table, columns in PLAIN.items():
        assert "redacted" not in await ok(app, "QueryData", sql=f"SELECT {columns.replace(' ', ', ')} FROM {table}")


def test_doctor_warns_of_supabases_auth_schema_and_init_hides_it(new_database, tenfold):
    url = new_database("postgres", script()).url
    assert 'Add hide = ["auth.*"]' in tenfold("doctor", "--db", url).stdout
    tenfold("init", "--db", url)
    assert '\nhide = ["auth.*"]\n' in Path("tenfold.toml").read_text("utf-8")
    assert "Supabase" not in tenfold("doctor").stdout
    assert "/auth." not in tenfold("tool", "List", "{}").stdout


def test_another_schema_called_auth_is_left_alone(new_database, tenfold):
    tenfold("init", "--db", new_database("postgres", "CREATE SCHEMA auth; CREATE TABLE auth.groups (id integer)").url)
    assert "/auth.groups/" in tenfold("tool", "List", "{}").stdout

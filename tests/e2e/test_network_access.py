"""TLS, the sign-on proxy, and requests from other sites' pages."""

import http.client
import signal
import ssl

import pytest

from harness import free_port, wait_until
from harness.api import call

SECRET = "0123456789abcdef0123456789abcdef"


def make_certificate(sandbox, name):
    certificate, key = sandbox.home() / f"{name}.pem", sandbox.home() / f"{name}.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
    sandbox.run("openssl", *request.split(), "-subj", f"/CN={name}", "-out", certificate, "-keyout", key)
    return certificate, key


def tls_config(certificate, key):
    return f"access:\n  tls:\n    certificate: {certificate}\n    key: {key}\n"


def over_tls(server, certificate, target, token=None):
    context = ssl.create_default_context(cafile=certificate)
    connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=context, timeout=60)
    return call(connection, "GET", target, None, {"Authorization": f"Bearer {token}"} if token else {})


def refused_start(sandbox, config, *flags):
    file = sandbox.write("bursar.yaml", config)
    words = ("serve", "--state", sandbox.home() / "state", "--logical-gpus", 1, "--config", file, *flags)
    result = sandbox.bursar(*words, check=False)
    assert result.code == 2, result
    return result.err.splitlines()[-1]


def test_tls_serves_tokens_and_the_client(serve, sandbox):
    certificate, key = make_certificate(sandbox, "first")
    server = serve(listen=True, config=tls_config(certificate, key))
    token = server.bursar("token").out.strip()
    assert over_tls(server, certificate, "/v1/me").status == 401
    assert over_tls(server, certificate, "/v1/me", token).status == 200
    with pytest.raises((OSError, http.client.HTTPException)):
        server.tcp("GET", "/healthz")

    remote = {"BURSAR_SERVER": f"https://127.0.0.1:{server.port}", "BURSAR_TOKEN": token}
    assert server.json("jobs", env=remote | {"SSL_CERT_FILE": str(certificate)}) == []
    assert "certificate" in server.bursar("jobs", env=remote, check=False).err


def test_sighup_takes_a_renewed_certificate(serve, sandbox):
    server = serve(listen=True, config=tls_config(*make_certificate(sandbox, "first")))
    renewed, key = make_certificate(sandbox, "second")
    server.config_file.write_text(tls_config(renewed, key))
    server.process.send_signal(signal.SIGHUP)

    def trusted():
        try:
            return over_tls(server, renewed, "/healthz").status == 200
        except ssl.SSLCertVerificationError:
            return False

    wait_until(trusted, "the renewed certificate")


def test_a_key_of_another_certificate_is_refused_with_its_line(sandbox):
    (certificate, _), (_, key) = make_certificate(sandbox, "first"), make_certificate(sandbox, "second")
    assert "bursar.yaml:2: access.tls: cannot use the key" in refused_start(sandbox, tls_config(certificate, key))


def test_beyond_loopback_needs_tls_or_a_waiver(serve, sandbox):
    assert "access.allow_plaintext" in refused_start(sandbox, "", "--listen", "0.0.0.0:0")
    port = free_port()
    serve(config=f"access: {{listen: '0.0.0.0:{port}', allow_plaintext: true}}")
    assert call(http.client.HTTPConnection("127.0.0.1", port), "GET", "/v1/me", None, {}).status == 401


@pytest.mark.parametrize("address", ["0.0.0.0:8470", ":8470", "[::]:8470", "192.0.2.1:8470"])
def test_a_check_of_the_configuration_refuses_it_too_with_its_line(sandbox, address):
    assert "bursar.yaml:2: access.listen" in refused_start(sandbox, f"access:\n  listen: '{address}'\n", "--check")


@pytest.mark.parametrize("address", ["8470", "127.0.0.2:8470", "[::1]:8470", "localhost:8470"])
def test_loopback_needs_no_tls(sandbox, address):
    config = sandbox.write("bursar.yaml", f"access:\n  listen: '{address}'\n")
    assert "good" in sandbox.bursar("serve", "--check", "--logical-gpus", 1, "--config", config).out


def test_an_address_that_is_taken_or_malformed_is_a_mistake(serve, sandbox):
    assert "already in use" in refused_start(sandbox, "", "--listen", f"127.0.0.1:{serve(listen=True).port}")
    assert "HOST:PORT" in refused_start(sandbox, "", "--listen", "localhost")


def test_an_identity_header_counts_only_from_the_configured_proxy(serve, ana):
    claim = {"X-Forwarded-User": ana.name}
    assert serve(listen=True).tcp("GET", "/v1/me", headers=claim).status == 401

    server = serve(listen=True, config="access: {proxy: {from: [127.0.0.2]}}")
    assert server.tcp("GET", "/v1/me", headers=claim).status == 401
    assert server.api("GET", "/v1/me", headers=claim).json()["person"] == "root"
    from_proxy = http.client.HTTPConnection("127.0.0.1", server.port, source_address=("127.0.0.2", 0))
    identity = call(from_proxy, "GET", "/v1/me", None, claim).json()
    assert (identity["person"], identity["identified_by"], identity["administrator"]) == (ana.name, "proxy", False)


@pytest.fixture
def proxied(serve, sandbox):
    """Calls as a proxy would, for the person that it names."""
    secret = sandbox.write("secret", SECRET + "\n")
    proxy = f"{{from: 127.0.0.0/8, header: X-Email, domain: example.org, secret_file: {secret}}}"
    server = serve(listen=True, config=f"access: {{public_url: 'https://gpus.example.org/', proxy: {proxy}}}")

    def send(method, target, person, headers=None):
        vouching = {"X-Email": person, "X-Bursar-Proxy-Secret": SECRET}
        return server.tcp(method, target, headers=vouching | (headers or {}))

    return send


def test_the_proxy_must_know_the_secret_and_name_one_person(proxied):
    assert proxied("GET", "/v1/me", "ana@example.org").json()["person"] == "ana"
    assert proxied("GET", "/v1/me", "ana@example.com").json()["person"] == "ana@example.com"
    assert proxied("GET", "/v1/me", "ana", {"X-Bursar-Proxy-Secret": "a guess"}).status == 401
    assert proxied("GET", "/v1/me", "ben,ana").status == 401
    assert proxied("GET", "/v1/me", "ana", {"x-email": "ben"}).status == 401
    assert proxied("GET", "/v1/me", "root@example.org").status == 403


def test_another_sites_page_can_change_nothing(proxied):
    def status(headers):
        return proxied("POST", "/v1/tokens", "ana", headers).status

    for site in ("cross-site", "same-site"):
        assert status({"Sec-Fetch-Site": site}) == 403
    for origin in ("https://example.com", "https://gpus.example.org.example.com", "https://gpus.example", "null"):
        assert status({"Origin": origin}) == 403
    listing = proxied("GET", "/v1/tokens", "ana", {"Origin": "https://example.com"})
    assert listing.json()["items"] == []
    assert "Access-Control-Allow-Origin" not in listing.headers

    assert status({"Sec-Fetch-Site": "same-origin"}) == 201
    assert status({"Origin": "https://gpus.example.org"}) == 201
    assert status({"Origin": "http://gpu1:8470", "Host": "gpu1:8470"}) == 201

"""A schema registry and an OAuth issuer on loopback, which follow the published APIs as far as clients need them."""

import base64
import json
import re
import ssl
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote_plus, unquote, urlsplit


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class StandIn:
    """While it `is_down`, it answers as a proxy would in its place."""

    def __init__(self, key_and_certificate=None):
        self.is_down, stand_in = False, self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body, url = self.rfile.read(int(self.headers.get("Content-Length", 0))), urlsplit(self.path)
                asked = url.path, dict(parse_qsl(url.query)), body, self.headers.get("Authorization")
                status, answer = (503, "no healthy upstream") if stand_in.is_down else stand_in.answer(*asked)
                self.send_response(status)
                self.send_header("Content-Length", str(len(text := json.dumps(answer).encode())))
                self.end_headers()
                self.wfile.write(text)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if key_and_certificate:
            (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(key_and_certificate)
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(key_and_certificate)}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Registry(StandIn):
    def __init__(self, key_and_certificate=None):
        super().__init__(key_and_certificate)
        self.schemas, self.subjects, self.hidden, self.authorization = [], {}, set(), None

    def answer(self, path, query, body, authorization):
        if self.authorization and authorization != self.authorization:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if found := re.fullmatch(r"/schemas/(ids|guids)/([^/]+)", path):
            number = int(found[2]) if found[1] == "ids" else uuid.UUID(found[2]).int
            if not 0 < number <= len(self.schemas) or number in self.hidden:
                return 404, {"error_code": 40403, "message": "Schema not found"}
            return 200, self._shown(number, query)
        if not (found := re.fullmatch(r"/subjects/([^/]+)(/versions)?(?:/(\d+))?", path)):
            return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        versions = self.subjects.setdefault(subject := unquote(found[1]), [])
        if found[3]:
            number = versions[int(found[3]) - 1]
        else:  # to register a schema, or to look it up
            if (schema := json.loads(body)) not in self.schemas:
                self.schemas.append(schema)
            if (number := self.schemas.index(schema) + 1) not in versions:
                versions.append(number)
            query = {"format": "serialized"}
        identity = {"id": number, "guid": str(uuid.UUID(int=number))}
        return 200, self._shown(number, query) | identity | {"subject": subject, "version": versions.index(number) + 1}

    def _shown(self, number, query):
        schema = {name: part for name, part in self.schemas[number - 1].items() if part and part != "AVRO"}
        if schema.get("schemaType") == "PROTOBUF" and query.get("format") != "serialized":
            schema["schema"] = 'syntax = "proto3"; // a registry prints the schema here'
        return schema


class Issuer(StandIn):
    """Gives unsigned tokens that last `seconds` for client credentials."""

    CLIENT, SECRET = "attrwalk", "tr0ub4dor&3"

    def __init__(self, seconds):
        super().__init__()
        self.seconds, self.tokens, self.forms = seconds, [], []

    def answer(self, path, query, body, authorization):
        self.forms.append(form := dict(parse_qsl(body.decode())))
        if form.get("grant_type") != "client_credentials":
            return 400, {"error": "unsupported_grant_type"}
        if authorization != basic(self.CLIENT, quote_plus(self.SECRET)):
            return 401, {"error": "invalid_client"}
        parts = {"alg": "none"}, {"sub": self.CLIENT, "iat": time.time() - 1, "exp": time.time() + self.seconds}
        encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)
        self.tokens.append("{}.{}.".format(*encoded))
        return 200, {"access_token": self.tokens[-1], "token_type": "Bearer", "expires_in": self.seconds}

    def environment(self, certificate):
        given = {"TOKEN_URL": f"{self.url}/token", "CLIENT_ID": self.CLIENT, "CLIENT_SECRET": self.SECRET}
        return {f"ATTRWALK_KAFKA_{name}": value for name, value in (given | {"CA_FILE": str(certificate)}).items()}

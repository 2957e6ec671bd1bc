"""Swagger UI, from files that are installed here, so that it needs no internet."""

from swagger_ui_bundle import swagger_ui_path

from shardrec.serving.http.wire import Reply

# The description holds example rows, so it needs the token like any other route.
_PAGE = b"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>shardrec</title>
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="page"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script type="module">
const token = (await fetch("openapi.json")).status === 401 && prompt("The server's token");
SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#page",
  validatorUrl: null,
  tryItOutEnabled: true,
  requestInterceptor(request) {
    if (token) request.headers.Authorization = `Bearer ${token}`;
    return request;
  },
});
</script>
"""
_ASSETS = {"swagger-ui.css": b"text/css", "swagger-ui-bundle.js": b"text/javascript"}


def files() -> dict[str, Reply]:
    assets = {
        f"/docs/{name}": Reply((swagger_ui_path / name).read_bytes(), content_type=kind)
        for name, kind in _ASSETS.items()
    }
    return {"/docs": Reply(_PAGE, content_type=b"text/html; charset=utf-8"), **assets}

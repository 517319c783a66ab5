# Guards a service of yours with PIN's rights. PIN_ROUTES says which permission each path needs.
# This is for the file provider of Traefik 3:
#   traefik --entrypoints.web.address=127.0.0.1:8080 --providers.file.filename=traefik.yml
http:
  routers:
    guarded:
      rule: PathPrefix(`/`)
      middlewares: [as-nobody, pin]
      service: yours
    # A browser's CORS preflight has no token, so it goes to the service as nobody.
    preflight:
      rule: Method(`OPTIONS`) && HeaderRegexp(`Access-Control-Request-Method`, `.`)
      middlewares: [as-nobody]
      service: yours

  middlewares:
    as-nobody:
      headers:
        customRequestHeaders:
          X-User-Id: ""
          X-User-External-Id: ""
          X-Company-Id: ""
          X-Company-External-Id: ""
          X-Office-Id: ""
          X-Roles: ""
    pin:
      forwardAuth:
        address: http://127.0.0.1:8000/api/v1/access/forward
        # With true, a client's own X-Forwarded-Uri could be what PIN is asked about.
        trustForwardHeader: false
        authResponseHeaders:
          - X-User-Id
          - X-User-External-Id
          - X-Company-Id
          - X-Company-External-Id
          - X-Office-Id
          - X-Roles

  services:
    yours:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:9000

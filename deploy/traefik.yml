# Guards a service of yours with PIN's rights. PIN_ROUTES says which permission each path needs.
# This is for the file provider of Traefik 3:
#   traefik --entrypoints.web.address=127.0.0.1:8080 --providers.file.filename=traefik.yml
http:
  routers:
    guarded:
      rule: PathPrefix(`/`)
      middlewares: [pin]
      service: yours
    # A browser's CORS preflight has no token, so it goes to the service as nobody.
    preflight:
      rule: Method(`OPTIONS`) && HeaderRegexp(`Access-Control-Request-Method`, `.`)
      middlewares: [as-nobody]
      service: yours

  middlewares:
    pin:
      forwardAuth:
        address: http://127.0.0.1:8000/api/v1/access/forward
        # With true, a client's own X-Forwarded-Uri could be what PIN is asked about.
        trustForwardHeader: false
        # The client's headers that match are dropped, and PIN's take their place. Many services
        # read X_Roles as X-Roles, and some take their path or their method from the last four.
        authResponseHeadersRegex: &replaced >-
          (?i)^X.(Roles|Office.Id|(User|Company)(.External)?.Id|Original.URL|Rewrite.URL|HTTP.Method.*|Method.Override)$
    # This asks PIN nothing. It is Traefik's only way to drop headers by a pattern.
    as-nobody:
      forwardAuth:
        address: http://127.0.0.1:8000/healthz
        authResponseHeadersRegex: *replaced

  services:
    yours:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:9000

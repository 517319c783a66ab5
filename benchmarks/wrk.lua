-- Sends the listed requests at random, and counts each answer that is not the one expected.
local threads, requests = {}, {}

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  wrong, expected, containing = 0, tonumber(arguments[2]), arguments[3]
  for line in io.lines(arguments[1]) do
    local method, path, authorization, form, uri = line:match("(.-)\t(.-)\t(.-)\t([^\t]*)\t?(.*)")
    local headers = { Authorization = authorization }
    if form ~= "" then
      headers["Content-Type"] = "application/x-www-form-urlencoded"
    end
    if uri ~= "" then
      headers["X-Forwarded-Method"], headers["X-Forwarded-Uri"] = "GET", uri
    end
    table.insert(requests, wrk.format(method, path, headers, form ~= "" and form or nil))
  end
end

function request()
  return requests[math.random(#requests)]
end

function response(status, headers, body)
  if status ~= expected or not (body or ""):find(containing, 1, true) then
    wrong = wrong + 1
  end
end

function done(summary)
  print(summary.requests / summary.duration * 1e6, threads[1]:get("wrong"))
end

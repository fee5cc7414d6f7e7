project: everything
default_environment: local
vars: {release: "1"}
environments:
  local: {url: "sim:.dectl/local.db"}

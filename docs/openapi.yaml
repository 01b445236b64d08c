openapi: 3.1.0
info:
  title: bursar
  version: "1"
paths: {}

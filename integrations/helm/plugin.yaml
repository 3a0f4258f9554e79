apiVersion: v1
type: postrenderer/v1
name: berth
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: berth
      args: [rewrite]

name: hello
description: Writes a summary of each new object
container_registry: "{{ registry }}"
artifact_source: examples/hello
image_tag: 1.0.0 # change this, and the plan adds a revision and rolls the pipeline

# To release each change of the code in functions/hello, replace the line above with:
#   image_tag: "{{ source_tag }}"
# Then name your registry in dectl.yaml, under the environment of your cluster:
#   build: {registry: registry.example.com}
# and run `dectl build` before `dectl apply` there. The simulator needs no image.

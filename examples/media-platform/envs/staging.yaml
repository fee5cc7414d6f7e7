namespace: media-staging

# Release with: dectl set -e staging inspector_tag=1.2.0
inspector_tag: 1.1.0
cataloguer_tag: 1.0.0
notifier_tag: 1.0.0

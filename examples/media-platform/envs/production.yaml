namespace: media
bucket_suffix: ""
max_instances: 20

# Promote with: dectl set -e production --from staging inspector_tag
inspector_tag: 1.0.0 # reads each upload's type and size
cataloguer_tag: 1.0.0
notifier_tag: 1.0.0

# Set the image (see Containerfile) and GIT_URL, and make two secrets:
#   kubectl create secret generic dectl-git --from-file=key --from-file=known_hosts
#   kubectl create secret generic dectl-env --from-env-file=watch.env
# `key` is a read-only deploy key. watch.env holds DECTL_URL, DECTL_USERNAME, DECTL_PASSWORD,
# the project's secrets and, if wanted, DECTL_WEBHOOK_URL.
# The port has no login: let only Prometheus reach it, and use `kubectl port-forward` for the page.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dectl-watch
spec:
  replicas: 1
  strategy: {type: Recreate}  # two are safe under the lease, but both would post
  selector:
    matchLabels: {app.kubernetes.io/name: dectl-watch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dectl-watch}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9470"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # On SIGTERM, dectl finishes the requests in flight and releases the lease.
      terminationGracePeriodSeconds: 180
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: clone  # with its whole history, which dectl reads
          image: &image dectl:0.3.0
          command: [sh, -c, 'rm -rf /work/project && git clone --branch main "$GIT_URL" /work/project']
          env:
            - {name: GIT_URL, value: "git@git.example.com:media/pipelines.git"}
            - &ssh
              name: GIT_SSH_COMMAND
              value: ssh -i /git/key -o UserKnownHostsFile=/git/known_hosts -o BatchMode=yes
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: &resources
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts: &mounts
            - {name: work, mountPath: /work}
            - {name: tmp, mountPath: /tmp}
            - {name: git, mountPath: /git, readOnly: true}
      containers:
        - name: watch
          image: *image
          workingDir: /work/project
          # It only reports. Add --apply to let it write.
          args: [watch, --env=prod, --ref=origin/main, --interval=60s, "--listen=0.0.0.0:9470", --output=json]
          env: [*ssh]
          envFrom:
            - secretRef: {name: dectl-env}
          ports:
            - {name: http, containerPort: 9470}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          # It fails only when the loop is stuck: not for a long rollout, or a cluster that is down.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 4
          securityContext: *confined
          resources: *resources
          volumeMounts: *mounts
      volumes:
        - {name: work, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: git
          secret: {secretName: dectl-git, defaultMode: 0440}

# Serves a gallery at morf-serve-svc:8000, inside Kubernetes only. See docs/clusters.md.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: morf
spec:
  serveConfigV2: |
    http_options:
      host: 0.0.0.0
      port: 8000
    applications:
      - name: morf
        import_path: morf_dist.service.deployment:build
        route_prefix: /
        args:
          gallery: s3://my-bucket/gallery
      # A worker is ready only if it has a Serve proxy, and this gives one to each node.
      - name: proxies
        import_path: morf_dist.service.deployment:proxies
        route_prefix: null
        args:
          nodes: 3  # The head and the workers.
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            - name: head
              image: registry.example.com/morf-dist:0.1.0
              envFrom:
                - secretRef:
                    name: morf-s3
                - secretRef:
                    name: morf-tokens
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: workers
        replicas: 2  # Keep `nodes` above in step.
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: registry.example.com/morf-dist:0.1.0
                envFrom:
                  - secretRef:
                      name: morf-s3
                  - secretRef:
                      name: morf-tokens
                resources:
                  requests: {cpu: "8", memory: 16Gi}
                  limits: {cpu: "8", memory: 16Gi}

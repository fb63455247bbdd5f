# Enrols a bucket of photos on a cluster that exists for this job alone. See docs/clusters.md.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: morf-enroll
spec:
  entrypoint: >-
    python -m morf_dist.cli.job enroll s3://my-bucket/photos s3://my-bucket/gallery
    --rejects s3://my-bucket/rejects.csv
  backoffLimit: 2  # A rerun resumes from the last commit.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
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
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: workers
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: registry.example.com/morf-dist:0.1.0
                envFrom:
                  - secretRef:
                      name: morf-s3
                resources:
                  requests: {cpu: "8", memory: 16Gi}
                  limits: {cpu: "8", memory: 16Gi}

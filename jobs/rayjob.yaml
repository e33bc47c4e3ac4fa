# Lingraft on Kubernetes with KubeRay: `kubectl apply -f jobs/rayjob.yaml`. It has not been tried
# on a cluster. Replace every value marked CHANGE. GPU nodes need NVIDIA's driver 580 or later.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: lingraft
spec:
  entrypoint: lingraft run /plans/plan.yaml
  shutdownAfterJobFinishes: false # the endpoint outlives the job
  runtimeEnvYAML: |
    env_vars:
      LINGRAFT_STORE: s3://my-bucket/store # CHANGE
      MLFLOW_TRACKING_URI: http://127.0.0.1:5000 # the second container of the head
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token} # needs KubeRay 1.6 or later
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 300}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          # CHANGE: an account with the S3 rights, and those that KubeRay's autoscaler needs.
          serviceAccountName: &account lingraft
          restartPolicy: Never
          containers:
            - name: ray
              image: &image my-registry/lingraft:0.1.0 # CHANGE: built from jobs/Dockerfile
              env:
                - &normal_priority {name: RAY_worker_niceness, value: "0"}
                # For a gated model: kubectl create secret generic huggingface --from-literal token=…
                - name: HF_TOKEN
                  valueFrom: {secretKeyRef: {name: huggingface, key: token, optional: true}}
              resources:
                limits: {cpu: "8", memory: 32Gi}
              volumeMounts: [{name: plans, mountPath: /plans}]
            # To use a server of your own instead, start it with --allowed-hosts and its name:
            # by default MLflow answers only to localhost and private addresses.
            - name: mlflow
              image: *image
              command: [mlflow, server]
              args:
                - --host=127.0.0.1
                - --port=5000
                - --backend-store-uri=sqlite:////mlflow/mlflow.db
                - --artifacts-destination=s3://my-bucket/mlflow # CHANGE
              env: [{name: MLFLOW_DISABLE_TELEMETRY, value: "true"}]
              resources:
                limits: {cpu: "2", memory: 6Gi}
              volumeMounts: [{name: mlflow, mountPath: /mlflow}]
          volumes:
            - {name: mlflow, persistentVolumeClaim: {claimName: lingraft-mlflow}} # CHANGE: 1Gi will do
            # kubectl create configmap lingraft-plan --from-file plan.yaml
            - {name: plans, configMap: {name: lingraft-plan}}
    workerGroupSpecs:
      - groupName: training # one pod has all four cards, so gradients never cross the network
        replicas: 0
        minReplicas: 0
        maxReplicas: 2
        rayStartParams: {resources: '"{\"training\": 1}"'}
        template:
          spec:
            serviceAccountName: *account
            restartPolicy: Never
            nodeSelector: {karpenter.sh/capacity-type: spot} # CHANGE
            containers:
              - name: ray
                image: *image
                env: [*normal_priority]
                resources:
                  limits: {cpu: "44", memory: 176Gi, nvidia.com/gpu: "4"}
                volumeMounts: [{name: shm, mountPath: /dev/shm}] # NCCL's, and Ray's object store
            volumes: [{name: shm, emptyDir: {medium: Memory}}]
      - groupName: serving
        replicas: 0
        minReplicas: 0
        maxReplicas: 2
        rayStartParams: {num-cpus: "0", resources: '"{\"serving\": 1}"'}
        template:
          spec:
            serviceAccountName: *account
            restartPolicy: Never
            nodeSelector: {karpenter.sh/capacity-type: on-demand} # CHANGE
            containers:
              - name: ray
                image: *image
                env: [*normal_priority]
                resources:
                  limits: {cpu: "7", memory: 28Gi, nvidia.com/gpu: "1"}

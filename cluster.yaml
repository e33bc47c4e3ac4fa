# Lingraft on AWS: `ray up cluster.yaml`. Validated offline only; no cloud launch has been tried.
# Replace every value marked CHANGE. docs/cluster.md lists the network and the IAM rights.
cluster_name: lingraft
max_workers: 4
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-west-2
  use_internal_ips: true # run `ray up` from inside the VPC, or through your VPN
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  # Runs the controller and MLflow, and reads the corpora. It offers no CPU, so nothing trains here.
  head:
    resources: {CPU: 0}
    node_config:
      <<: &every_node
        ImageId: ami-00000000000000000 # CHANGE: Ubuntu 24.04 with NVIDIA's driver 580 or later
        SubnetIds: [subnet-00000000000000000] # CHANGE: private, with a NAT gateway
        # CHANGE. Without a group of your own, Ray makes one that opens SSH to the internet.
        SecurityGroupIds: [sg-00000000000000000]
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
      InstanceType: m6i.2xlarge
      IamInstanceProfile: {Name: lingraft-head}

  # In a plan: resources: {training: {workers: 4, gpus: 1, pool: training}}
  # One node has all four cards, so gradients never cross the network. `lingraft doctor PLAN` says
  # whether a model needs larger ones.
  training:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 48, GPU: 4, training: 1}
    node_config:
      <<: *every_node
      InstanceType: g5.12xlarge # 4 cards of 24 GB, and 192 GiB
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: lingraft-worker}

  # In a plan: serve: {gpus: 1, pool: serving, max_replicas: 2}
  serving:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 0, GPU: 1, serving: 1} # replicas reserve no CPU; training cannot land here
    node_config:
      <<: *every_node
      InstanceType: g5.2xlarge # a card of 24 GB, and 32 GiB
      IamInstanceProfile: {Name: lingraft-worker}

file_mounts:
  ~/lingraft: .
rsync_exclude: ["**/.git"]
rsync_filter: [.gitignore]

# Each list replaces a default of Ray's, which would install a nightly build or open the dashboard.
setup_commands:
  - sudo apt-get update -qq && sudo apt-get install -qq python3-venv
  - test -d ~/venv || python3 -m venv ~/venv
  - ~/venv/bin/pip install --quiet --constraint ~/lingraft/constraints.txt ~/lingraft
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands:
  - ~/venv/bin/pip install --quiet --constraint ~/lingraft/constraints.txt "$HOME/lingraft[gpu]"

head_start_ray_commands:
  - ray stop
  # CHANGE the bucket, in this command and the next.
  - >-
    MLFLOW_DISABLE_TELEMETRY=true setsid --fork flock --nonblock ~/mlflow.lock
    mlflow server --host 127.0.0.1 --port 5000 --backend-store-uri sqlite:///$HOME/mlflow.db
    --artifacts-destination s3://my-bucket/mlflow >> ~/mlflow.log 2>&1 < /dev/null
  - >-
    ulimit -n 65536; RAY_worker_niceness=0
    LINGRAFT_STORE=s3://my-bucket/store MLFLOW_TRACKING_URI=http://127.0.0.1:5000
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_worker_niceness=0
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats

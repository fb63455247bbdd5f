# A cluster of EC2 machines: `ray up deploy/aws.yaml`. See docs/clusters.md.
cluster_name: morf
# `ray up` makes ~/.ray/auth_token if there is none, and copies it to every node.
auth_mode: token
max_workers: 8

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false  # A stopped node's disk would keep job logs, which name people.

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/morf-dist:0.1.0
  container_name: morf
  # S3 is reached with the nodes' role, so no key is stored anywhere.
  run_options: [--env=MORF_INSTANCE_CREDENTIALS=1, --env=AWS_REGION=us-east-1]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.xlarge
      IamInstanceProfile: {Name: morf-head}
  worker:
    min_workers: 8
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: c7i.4xlarge
      IamInstanceProfile: {Name: morf-worker}

# The image has everything.
setup_commands: []
head_setup_commands: []

# The dashboard stays on loopback: `ray dashboard deploy/aws.yaml` tunnels to it.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379

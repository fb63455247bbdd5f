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
  image: 123456789012.dkr.ecr.us-east-1.amazonaws.com/morf-dist:0.1.0
  container_name: morf
  # S3 is reached with the nodes' role, so no key is stored anywhere.
  run_options: [--env=MORF_INSTANCE_CREDENTIALS=1, --env=AWS_REGION=us-east-1]

# These run on each machine before the image is pulled. The registry admits the machine's role.
initialization_commands:
  - cloud-init status --wait || true
  - sudo apt-get update
  - sudo DEBIAN_FRONTEND=noninteractive apt-get install --yes docker.io amazon-ecr-credential-helper
  - sudo usermod --append --groups docker ubuntu
  - >-
    mkdir -p ~/.docker && echo '{"credsStore": "ecr-login"}' > ~/.docker/config.json

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.xlarge
      # The region's current Ubuntu 24.04. Ray's own choice is an Ubuntu that gets no more fixes.
      ImageId: &ubuntu resolve:ssm:/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 100, Encrypted: true}
      IamInstanceProfile: {Name: morf-head}
  worker:
    min_workers: 8
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: c7i.4xlarge
      ImageId: *ubuntu
      BlockDeviceMappings: *disk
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

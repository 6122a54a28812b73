# Values for JupyterHub's Helm chart (Zero to JupyterHub). Fill in each CHANGE-ME. See docs/hosting.md.
singleuser:
  image:
    name: CHANGE-ME/daglab # built from the Dockerfile and pushed to your registry
    tag: CHANGE-ME
  cmd: [daglab, start, --hub]
  uid: 1000
  fsGid: 1000
  storage:
    homeMountPath: /home/learner
    capacity: 1Gi
  memory:
    guarantee: 1.5G # the server, a lesson with a real Airflow and one other lesson
    limit: 3G
  cpu:
    guarantee: 0.25
    limit: 2

# The chart's own default lets anyone in under any name. This admits only the GitHub accounts listed.
hub:
  config:
    JupyterHub:
      authenticator_class: github
    GitHubOAuthenticator:
      client_id: CHANGE-ME
      client_secret: CHANGE-ME
      oauth_callback_url: https://CHANGE-ME/hub/oauth_callback
      allowed_users: []

proxy:
  https:
    enabled: true
    hosts: [CHANGE-ME]
    letsencrypt:
      contactEmail: CHANGE-ME

cull:
  timeout: 7200 # seconds idle: outlasts a lunch break

# Set-up and the variables for .env are in docs/unattended.md. There is no default password.

x-workbench: &workbench
  image: severity-workbench:0.3.0
  init: true
  restart: unless-stopped
  volumes:
    - project:/project
    - backbones:/home/workbench/.cache
    - ssh:/home/workbench/.ssh
    - ${PHOTOS:?Set PHOTOS to the folder of photos}:/photos:ro

x-scheduler: &scheduler
  <<: *workbench
  command: [workbench, -C, /project, up, --no-dashboard]
  environment:
    TZ: ${TZ:?Set TZ to your time zone, such as Asia/Kolkata}
    LABEL_STUDIO_URL: http://label-studio:8080
    LABEL_STUDIO_API_KEY: ${STUDIO_TOKEN:?Set STUDIO_TOKEN to 40 random hex digits}
  pull_policy: never  # The dashboard builds it.
  depends_on:
    label-studio: {condition: service_healthy}
  healthcheck:
    test: [CMD, workbench, -C, /project, status]
    interval: 60s

services:
  postgres:
    image: postgres:15.8-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: studio
      POSTGRES_DB: studio
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?Set DATABASE_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, studio]
      interval: 5s
      retries: 20

  label-studio:
    image: heartexlabs/label-studio:1.23.2
    restart: unless-stopped
    command: [label-studio, start, --no-browser, --internal-host, 0.0.0.0, --port, "8080"]
    environment:
      DJANGO_DB: default
      POSTGRE_HOST: postgres
      POSTGRE_PORT: "5432"
      POSTGRE_NAME: studio
      POSTGRE_USER: studio
      POSTGRE_PASSWORD: ${DATABASE_PASSWORD:?Set DATABASE_PASSWORD}
      LABEL_STUDIO_BASE_DATA_DIR: /label-studio/data
      LABEL_STUDIO_USERNAME: ${STUDIO_EMAIL:?Set STUDIO_EMAIL}
      LABEL_STUDIO_PASSWORD: ${STUDIO_PASSWORD:?Set STUDIO_PASSWORD}
      LABEL_STUDIO_USER_TOKEN: ${STUDIO_TOKEN:?Set STUDIO_TOKEN to 40 random hex digits}
      LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN: "true"
      LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK: "true"
      LABEL_STUDIO_COLLECT_ANALYTICS: "false"
      LABEL_STUDIO_LATEST_VERSION_CHECK: "false"
      LABEL_STUDIO_FEATURE_FLAGS_OFFLINE: "true"
      LABEL_STUDIO_SENTRY_DSN: ""
      LABEL_STUDIO_FRONTEND_SENTRY_DSN: ""
      HTTPS_PROXY: http://127.0.0.1:9  # Refuses its fetching of interface tips.
    ports: ["${STUDIO_ADDRESS:-127.0.0.1}:8080:8080"]
    volumes: ["studio:/label-studio/data"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health')"]
      interval: 10s
      retries: 30

  dashboard:
    <<: *workbench
    build: .
    command: [streamlit, run, streamlit_app.py]
    environment:
      TZ: ${TZ:?Set TZ to your time zone, such as Asia/Kolkata}
      WORKBENCH_PROJECT: /project
      STREAMLIT_SERVER_ADDRESS: 0.0.0.0
      STREAMLIT_SERVER_PORT: "8501"
      STREAMLIT_SERVER_HEADLESS: "true"
      STREAMLIT_SERVER_FILE_WATCHER_TYPE: none
      STREAMLIT_BROWSER_GATHER_USAGE_STATS: "false"
      STREAMLIT_CLIENT_TOOLBAR_MODE: minimal
    ports: ["127.0.0.1:8501:8501"]
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8501/_stcore/health')"]
      interval: 30s

  scheduler:
    <<: *scheduler
    profiles: [cpu]

  scheduler-gpu:
    <<: *scheduler
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

volumes:
  postgres:
  studio:
  project:
  backbones:
  ssh:

FROM python:3.14.8-slim-trixie

# scp delivers bundles, and the schedule follows a time zone.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client tzdata \
    && rm -r /var/lib/apt/lists

WORKDIR /app
COPY pyproject.toml constraints.txt README.md streamlit_app.py ./
COPY workbench workbench
COPY active_learning active_learning
COPY exporters exporters
COPY ssl ssl
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && rm -r workbench active_learning exporters ssl \
    && useradd --create-home --uid 1000 workbench \
    && install -d -o workbench /project /home/workbench/.cache \
    && install -d -o workbench -m 700 /home/workbench/.ssh

USER workbench
CMD ["workbench", "--help"]

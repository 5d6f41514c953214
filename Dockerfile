FROM python:3.11.9-slim-bookworm

WORKDIR /app
COPY pyproject.toml constraints.txt README.md streamlit_app.py ./
COPY workbench workbench
COPY active_learning active_learning
COPY exporters exporters
COPY ssl ssl
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && rm -r workbench active_learning exporters ssl \
    && useradd --create-home --uid 1000 workbench \
    && install -d -o workbench /project /home/workbench/.cache

USER workbench
CMD ["workbench", "--help"]

# Grades a class on a system that cannot confine code itself. See docs/systems.md.
FROM python:3.13-slim
RUN apt-get update && apt-get install -y --no-install-recommends libseccomp2 libgomp1 unzip && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /source/
COPY grader /source/grader
COPY assignments /source/assignments
# Such as "[colab]" or "[colab,torch]".
ARG EXTRAS=""
RUN python -m venv /opt/grader && /opt/grader/bin/pip install --no-cache-dir "/source$EXTRAS" && rm -r /source

WORKDIR /course
ENTRYPOINT ["/opt/grader/bin/grade"]

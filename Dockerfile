# Debian, not Alpine: google-re2 has no wheel for musl.
FROM python:3.11-slim AS build
RUN python -m venv /opt/ciboard
WORKDIR /source
# The dependencies first, so that a change to the code reuses their layer.
COPY requirements.txt constraints.txt ./
RUN /opt/ciboard/bin/pip install --no-cache-dir -r requirements.txt -c constraints.txt
COPY . .
RUN /opt/ciboard/bin/pip install --no-cache-dir . -c constraints.txt

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /data ciboard && install -d -m 700 -o ciboard -g ciboard /data
COPY --from=build /opt/ciboard /opt/ciboard
ENV PATH=/opt/ciboard/bin:$PATH CIBOARD_HOME=/data PYTHONUNBUFFERED=1
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["ciboard"]
CMD ["up", "--host", "0.0.0.0"]

# Grading on macOS and Windows: see docs/security.md.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends libseccomp2 \
    && rm -rf /var/lib/apt/lists/*

# Installed into the image, since Landlock cannot allow reading in a folder that is shared with the host.
# The mount leaves no second copy of the solutions behind. PyPI's PyTorch would bring gigabytes of CUDA libraries.
RUN --mount=target=/checkout \
    pip install --no-cache-dir --no-deps --retries 1 --extra-index-url https://download.pytorch.org/whl/cpu \
        --constraint /checkout/constraints.txt torch \
    && pip install --no-cache-dir --constraint /checkout/constraints.txt /checkout

# Data sets are downloaded once, into the course folder. Any user may be given with --user.
ENV XDG_CACHE_HOME=/course/data HOME=/tmp
WORKDIR /course
ENTRYPOINT ["course"]
CMD ["--help"]

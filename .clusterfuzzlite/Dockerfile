# See docs/fuzzing.md. For OSS-Fuzz, the first COPY becomes a `git clone` to the same place.
FROM gcr.io/oss-fuzz-base/base-builder-rust
COPY . $SRC/linewire
WORKDIR $SRC/linewire
RUN cp .clusterfuzzlite/build.sh $SRC/

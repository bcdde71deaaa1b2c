"""Feedback pages in the wrappings that an LMS needs."""

import io
import json
import zipfile
from collections.abc import Mapping


def zipped(files: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def as_notebook(page: bytes) -> bytes:
    """The page as the output of an empty cell, which JupyterLab and Colab show without running anything."""
    from bs4 import BeautifulSoup  # Slow to import.

    body = BeautifulSoup(page, "html.parser", from_encoding="utf-8").body
    assert body
    data = {"text/html": body.decode_contents(), "text/plain": body.get_text().strip()}
    output = {"output_type": "display_data", "metadata": {}, "data": data}
    source = "# Feedback on your work. Running this cell would clear it."
    cell: dict[str, object] = {
        "cell_type": "code",
        "metadata": {},
        "execution_count": None,
        "source": source,
        "outputs": [output],
    }
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [cell]}).encode()

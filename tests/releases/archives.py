import hashlib
import tarfile
from pathlib import Path

RELEASES = Path(__file__).parent


def stored_releases():
    return sorted(facts.parent for facts in RELEASES.glob("*/facts.json"))


def extract(file, into):
    with tarfile.open(file) as archive:
        archive.extraction_filter = lambda member, path: member  # Our own, so as it is.
        archive.extractall(into)
    return into


def digest_of_folder(folder):
    digest = hashlib.sha256()
    for file in sorted(path for path in folder.rglob("*") if path.is_file()):
        digest.update(f"{file.relative_to(folder)} {file.stat().st_size}\n".encode())
        digest.update(file.read_bytes())
    return digest.hexdigest()

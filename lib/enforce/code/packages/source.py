"""The steps that turn a source distribution into a wheel; see source.rs.

`stubs` and `download` run on the host and open no archive. The others run in a sandbox.
"""

import base64
import hashlib
import html.parser
import importlib
import json
import os
import re
import shutil
import site
import sys
import urllib.error
import urllib.parse
import urllib.request
import zipfile


def get(url):
    parts = urllib.parse.urlsplit(url)
    if parts.scheme not in ("http", "https"):
        sys.exit("source distributions are fetched only over http or https")
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    request.add_header("Accept", "text/html, */*;q=0.1")
    if login:
        token = base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()
        request.add_unredirected_header("Authorization", "Basic " + token)
    return urllib.request.urlopen(request, timeout=60)


def releases(name):
    """Yields (version, URL, is yanked) from the first index that has the project, as uv does."""
    links = []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: links.append(dict(attributes))
    for index in os.environ["INDEXES"].split():
        page = f"{index.rstrip('/')}/{name}/"
        try:
            parser.feed(get(page).read().decode())
            break
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
    for link in links:
        url = urllib.parse.urljoin(page, link.get("href") or "")
        path = urllib.parse.unquote(urllib.parse.urlsplit(url).path)
        found = re.search(r"-([0-9][0-9a-z.!+]*)\.(tar\.gz|zip)$", path)
        if found:
            yield found[1], url, "data-yanked" in link


def stubs(name, folder):
    stem = name.replace("-", "_")
    for version, _, is_yanked in releases(name):
        if not is_yanked:
            with zipfile.ZipFile(f"{folder}/{stem}-{version}-py3-none-any.whl", "w") as wheel:
                about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
                info = f"{stem}-{version}.dist-info"
                wheel.writestr(f"{info}/METADATA", about)
                wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
                wheel.writestr(f"{info}/RECORD", "")


def download(name, wanted, file):
    urls = [url for version, url, _ in releases(name) if version == wanted]
    if not urls:
        sys.exit(f"the index has no source distribution of {name} {wanted}")
    content = get(urls[0]).read()
    digest, listed = hashlib.sha256(content).hexdigest(), urls[0].partition("#sha256=")[2]
    if listed not in ("", digest):
        sys.exit("the file does not have the hash that the index lists")
    with open(file, "wb") as out:
        out.write(content)
    print("sha256:" + digest)


def unpack(file):
    shutil.unpack_archive(file, "unpacked", "zip" if zipfile.is_zipfile(file) else "gztar")
    os.rename(next(it.path for it in os.scandir("unpacked") if it.is_dir()), "source")
    if os.path.exists("source/pyproject.toml"):
        with open("source/pyproject.toml", encoding="utf-8") as project:
            print(project.read())


def backend(tools, name, *paths):
    os.chdir("source")
    site.addsitedir(tools)
    sys.path[:0] = [os.path.abspath(path) for path in paths]
    os.environ["PYTHONPATH"] = tools
    os.environ["PATH"] = f"{tools}/bin:{os.environ['PATH']}"
    module, _, member = name.partition(":")
    found = importlib.import_module(module)
    for part in filter(None, member.split(".")):
        found = getattr(found, part)
    return found


def requires(*words):
    hook = getattr(backend(*words), "get_requires_for_build_wheel", list)
    print("\n" + json.dumps(hook()))


def build(*words):
    folder = os.getcwd()
    print("\n" + json.dumps(backend(*words).build_wheel(folder)))


try:
    globals()[sys.argv[1]](*sys.argv[2:])
except urllib.error.URLError as failure:
    sys.exit(str(failure))

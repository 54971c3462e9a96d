"""A mount such as a program would write, over a dict of files for each tenant."""

from tenfold import Mount


def sample_files():
    return {
        7: {"acme.md": "Acme Ltd\nowner: Ann\n", "eu/bolt.md": "Bolt GmbH\nowner: Kim\n", "eu/fr/夏 季.md": "Summer\n"},
        8: {"zeta.md": "Zeta hush\n", "acme.md": "Another Acme hush\n"},
    }


class ReadOnlyCrm(Mount):
    root = "/crm"
    description = "Accounts in our CRM."

    def __init__(self, files=None):
        self.files = sample_files() if files is None else files

    def _own(self, context):
        return self.files.get(context.user.attributes.get("tenant"), {})

    def list(self, context, path):
        inside = [name.removeprefix(path) for name in map("/crm/".__add__, self._own(context)) if name.startswith(path)]
        if not inside:
            raise FileNotFoundError
        return {path + "".join(name.partition("/")[:2]) for name in inside}

    def read(self, context, path):
        try:
            return self._own(context)[path.removeprefix("/crm/")]
        except KeyError:
            raise FileNotFoundError from None


class Crm(ReadOnlyCrm):
    def write(self, context, path, content):
        self._own(context)[path.removeprefix("/crm/")] = content

"""The stand-in's GraphQL. It knows the few queries that ciboard sends, and can answer them as badly as GitHub does."""

import hashlib
import re

from tests.support.github_repository import Answer, Metered, blob_hash, refusal

FOLDER = ".github/workflows"


def errors(kind, message="It went wrong."):
    """An answer with no data. Its status is 200, as GitHub's is."""
    return Answer(200, {"errors": [{"type": kind, "message": message} if kind else {"message": message}]})


class GraphQL(Metered):
    def __init__(self, is_refused):
        self._is_refused = is_refused  # takes a REST path, since a token's permissions hold for both
        self.most_asked = 100  # more gives a 502, as a query does after ten seconds
        self.longest_list = 100  # a nested list is cut here without a word
        self.longest_text = 512_000
        self.broken = set()  # ids of nodes of which a field is null, with an error
        self.asked = []  # how many things each query asked for

    def answer(self, body, repositories):
        text, variables = body["query"], body["variables"]
        aliases = re.findall(
            r"(\w+): repository\(owner: \$(\w+), name: \$(\w+)\) \{ databaseId object\((\w+): \$(\w+)", text
        )
        self.asked.append(len(variables.get("ids", aliases)))
        if len(variables.get("ids", ())) > 100:
            return errors("ARGUMENT_LIMIT")
        if self.asked[-1] > self.most_asked:
            return refusal(502, "This may be the result of a timeout, or it could be a GitHub bug.")
        problems, data = [], {}
        if "ids" in variables:
            data["nodes"] = [
                self._node(id_, repositories, problems, ["nodes", at]) for at, id_ in enumerate(variables["ids"])
            ]
        for alias, owner, name, argument, value in aliases:
            full_name = f"{variables[owner]}/{variables[name]}".lower()
            hosted = next((each for each in repositories if each.full_name.lower() == full_name), None)
            if hosted and not self._is_refused(f"/repositories/{hosted.id}/contents/"):
                found = (self._blob if argument == "oid" else self._tree)(hosted, variables[value])
                data[alias] = {"databaseId": hosted.id, "object": found}
            else:
                data[alias] = None
                problems.append({"type": "FORBIDDEN" if hosted else "NOT_FOUND", "path": [alias]})
        answer = self.bill(Answer(200, {"data": data} | ({"errors": problems} if problems else {})))
        if answer.status == 403:
            answer = Answer(200, errors("RATE_LIMIT", "API rate limit already exceeded").body, answer.headers)
        answer.headers["X-RateLimit-Resource"] = "graphql"
        return answer

    def _node(self, id_, repositories, problems, path):
        kind, _, number = id_.partition("_")
        hosted = next((each for each in repositories if each.holds(int(number))), None)
        if not (hosted and not self._is_refused(f"/check-runs/{number}/annotations")):
            problems.append({"type": "FORBIDDEN" if hosted else "NOT_FOUND", "path": path})
            return None
        if id_ in self.broken:
            problems.append({"message": "Something went wrong.", "path": [*path, "annotations", "nodes", 0, "message"]})
            return {"annotations": {"totalCount": 1, "nodes": [{"path": "", "annotationLevel": None, "message": None}]}}
        if kind == "CS":
            statuses = [job["status"] for job in hosted.jobs_of(int(number))]
            counts = {
                "listed": len(statuses),
                "running": statuses.count("in_progress"),
                "completed": statuses.count("completed"),
            }
            return {"status": hosted.runs[int(number)]["status"].upper()} | {
                name: {"totalCount": count} for name, count in counts.items()
            }
        notes = hosted.annotations.get(int(number), [])
        nodes = [
            {"path": each["path"], "annotationLevel": each["annotation_level"].upper(), "message": each["message"]}
            for each in notes
        ]
        return {"annotations": {"totalCount": len(notes), "nodes": nodes[: self.longest_list]}}

    def _tree(self, hosted, expression):
        files = hosted.files_at.get(expression.removesuffix(f":{FOLDER}"), hosted.files)
        entries = [
            {"name": path.removeprefix(f"{FOLDER}/"), "mode": 0o100644, "oid": blob_hash(files[path])}
            for path in sorted(files)
        ]
        raw = b"".join(b"100644 %s\0%s" % (each["name"].encode(), bytes.fromhex(each["oid"])) for each in entries)
        oid = hashlib.sha1(b"tree %d\0%s" % (len(raw), raw)).hexdigest()
        return {"oid": oid, "entries": entries[: self.longest_list]} if files else None

    def _blob(self, hosted, oid):
        text = hosted.text_of(oid)
        return None if text is None else {"oid": oid, "text": text[: self.longest_text]}

"""Short forms of the requests that most tests make."""

import httpx


class Api(httpx.Client):
    """Requests to one collection."""

    def __init__(self, url, collection):
        super().__init__(base_url=url, timeout=120)
        self.collection = collection

    def request(self, method, url, *, params=None, **options):
        return super().request(method, url, params={"collection": self.collection, **(params or {})}, **options)

    def register(self, classes, **query):
        return self.post("/v1/classes", json=classes, params=query).raise_for_status().json()

    def add_examples(self, name, photos):
        files = [("image", ("example.png", photo)) for photo in photos]
        return self.post("/v1/examples", data={"class": name}, files=files).raise_for_status().json()

    def classify(self, photo, **query):
        return self.post("/v1/classify", content=photo, params=query).raise_for_status().json()["results"][0]

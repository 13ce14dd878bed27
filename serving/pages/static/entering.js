// Signs in a reader who has come from a digest. A mail scanner that only fetches the page gets no further.

document.getElementById("enter").submit();

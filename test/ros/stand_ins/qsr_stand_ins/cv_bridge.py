"""Stands in for cv_bridge: outgoing images only."""

from sensor_msgs.msg import Image


class CvBridge:
    def cv2_to_imgmsg(self, pixels):
        message = Image(height=pixels.shape[0], width=pixels.shape[1], step=pixels[0].nbytes)
        message.data.frombytes(pixels.tobytes())
        return message
